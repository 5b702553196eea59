# fixest's estimates: `Rscript make_fixed_effects.R FOLDER` writes expected/fixed_effects.json.
# `python tests/panels.py FOLDER` writes the tables that it reads.

suppressMessages({
  library(fixest)
  library(jsonlite)
})

case <- function(data, formula, group, family = "gaussian", weights = NULL) {
  rows <- read.csv(file.path(commandArgs(TRUE)[1], paste0(data, ".csv")))
  w <- if (!is.null(weights)) rows[[weights]]
  fit <- if (family == "gaussian") {
    feols(as.formula(formula), rows, weights = w, fixef.tol = 1e-11, notes = FALSE)
  } else {
    feglm(as.formula(formula), rows, family, fixef.tol = 1e-11, glm.tol = 1e-11, notes = FALSE)
  }
  kinds <- list(classical = "iid", hc1 = "hetero", one = reformulate(group[1]), two = reformulate(group))
  tests <- lapply(kinds, function(kind) {
    table <- suppressWarnings(coeftable(summary(fit, vcov = kind)))
    list(se = I(table[, 2]), p = I(table[, 4]))
  })
  list(id = paste(data, family, length(fit$fixef_vars), sep = "-"), kind = "fixest", data = data,
       formula = formula, group = group, family = family, weights = weights,
       expected = list(estimate = I(unname(coef(fit))), tests = tests, rows = nobs(fit),
                       loglik = as.numeric(logLik(fit)),
                       r2 = if (family == "gaussian") unname(r2(fit, c("r2", "ar2", "wr2")))))
}

cases <- list(
  case("wagepan", "lwage ~ expersq + married + union | nr + year", c("nr", "year")),
  case("wagepan", "lwage ~ exper + expersq + married + union + educ | nr", c("nr", "year")),
  case("wagepan", "union ~ married + lwage | nr + year", c("nr", "year"), "binomial"),
  case("panel", "y ~ x + z | firm + year", c("state", "year")),
  case("panel", "y ~ x * z | firm + year + market", c("firm", "market"), weights = "w"),
  case("panel", "n ~ x + z | firm + year", c("firm", "year"), "poisson"),
  case("panel", "won ~ x + z | firm + year", c("market", "year"), "binomial")
)
versions <- list(R = as.character(getRversion()), fixest = as.character(packageVersion("fixest")))
write_json(list(versions = versions, cases = cases), "expected/fixed_effects.json",
           auto_unbox = TRUE, digits = NA, null = "null")
