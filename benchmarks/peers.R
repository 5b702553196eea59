# Rscript peers.R NAME FILE ROWS COLUMNS times one peer on a column-major table with y last.
# As in ours.py, a peer does the job and returns a function that measures its answer.

folds <- function(y) (seq_along(y) - 1) %% 10 + 1

lasso <- function(X, y) {
  family <- if (all(y %in% 0:1)) "binomial" else if (all(y == round(y))) "poisson" else "gaussian"
  fit <- glmnet::cv.glmnet(X, y, foldid = folds(y), family = family)$glmnet.fit
  function() {
    place <- 50
    fitted <- drop(fit$a0[place] + X %*% fit$beta[, place])
    losses <- switch(family, binomial = log1p(exp(fitted)) - y * fitted,
                     poisson = exp(fitted) - y * fitted, gaussian = (y - fitted)^2 / 2)
    sds <- apply(X, 2, function(x) sqrt(mean((x - mean(x))^2)))
    mean(losses) + fit$lambda[place] * sum(abs(fit$beta[, place] * sds))
  }
}

subsets <- function(X, y) {
  fit <- leaps::regsubsets(X, y, nvmax = ncol(X), really.big = TRUE)
  function() sum(summary(fit)$rss)
}

forward <- function(X, y) {
  colnames(X) <- paste0("x", seq_len(ncol(X)))
  search <- function(rows) {
    leaps::regsubsets(X[rows, ], y[rows], nvmax = ncol(X), method = "forward")
  }
  errors <- sapply(1:10, function(fold) {
    out <- folds(y) == fold
    test <- cbind("(Intercept)" = 1, X[out, ])
    sapply(coef(search(!out), seq_len(ncol(X))),
           function(beta) sum((y[out] - test[, names(beta)] %*% beta)^2))
  })
  search(TRUE)
  function() sum(errors) / length(y)
}

tree <- function(X, y) {
  control <- rpart::rpart.control(minsplit = 10, minbucket = 5, cp = 0, xval = folds(y),
                                  maxcompete = 0, maxsurrogate = 0)
  fit <- rpart::rpart(y ~ ., data.frame(X, y), control = control)
  function() min(fit$cptable[, "xerror"]) * mean((y - mean(y))^2)
}

knn <- function(X, y) {
  nearest <- FNN::get.knn(scale(X), 100)$nn.index
  total <- 0
  errors <- sapply(1:100, function(k) mean(((total <<- total + y[nearest[, k]]) / k - y)^2))
  function() sum(errors)
}

smoother <- function(X, y) {
  fit <- smooth.spline(X[, 1], y, all.knots = TRUE)
  function() mean((y - predict(fit, X[, 1])$y)^2) / (1 - fit$df / length(y))^2
}

additive <- function(X, y) {
  table <- data.frame(X, y)
  smooths <- sprintf("s(X%d, bs = 'cr', k = 10)", seq_len(ncol(X)))
  fit <- mgcv::bam(reformulate(smooths, "y"), data = table, discrete = TRUE)
  function() {
    margins <- rowSums((1 - cos(pi * X[, 1:2])) / (pi * X[, 1:2])) - 0.5246631
    truth <- 10 * margins + 20 * (X[, 3] - 0.5)^2 + 10 * X[, 4] + 5 * X[, 5]
    mean((predict(fit, table, discrete = FALSE) - truth)^2)
  }
}

bootstrap <- function(X, y) {
  set.seed(0)
  X <- cbind(1, X)
  refit <- function(y, rows) .lm.fit(X[rows, ], y[rows])$coefficients
  se <- apply(boot::boot(y, refit, 2000)$t, 2, sd)
  function() {
    solver <- solve(crossprod(X), t(X))
    residuals <- drop(y - X %*% (solver %*% y))
    mean(abs(se / sqrt(drop(solver^2 %*% residuals^2)) - 1))
  }
}

fixed_effects <- function(X, y) {
  table <- data.frame(X[, 1:5], firm = as.integer(X[, 6]), year = as.integer(X[, 7]), y)
  fit <- fixest::feols(
    y ~ X1 + X2 + X3 + X4 + X5 | firm + year, table,
    cluster = ~firm, fixef.rm = "none", nthreads = parallel::detectCores()
  )
  function() fit$ssr
}

arguments <- commandArgs(trailingOnly = TRUE)
peer <- get(arguments[1])
shape <- as.integer(arguments[3:4])
table <- matrix(readBin(arguments[2], "double", prod(shape)), shape[1])
X <- table[, -shape[2], drop = FALSE]
y <- table[, shape[2]]
rm(table)

# R compiles nothing, so a few rows are enough to load the package.
few <- seq_len(min(length(y), if (arguments[1] == "fixed_effects") 1e5 else 300))
invisible(peer(X[few, seq_len(min(ncol(X), 12)), drop = FALSE], y[few]))
seconds <- system.time(measure <- peer(X, y))[["elapsed"]]
cat(sprintf("%.17g %.17g\n", seconds, measure()))
