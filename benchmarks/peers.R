# Rscript peers.R NAME FILE ROWS COLUMNS times one peer on a column-major table with y last.
# As in workloads.py, a peer does the job and returns a function that measures its answer.

folds <- function(y) (seq_along(y) - 1) %% 10 + 1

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

arguments <- commandArgs(trailingOnly = TRUE)
peer <- get(arguments[1])
shape <- as.integer(arguments[3:4])
table <- matrix(readBin(arguments[2], "double", prod(shape)), shape[1])
X <- table[, -shape[2], drop = FALSE]
y <- table[, shape[2]]
rm(table)

# R compiles nothing, so a few rows are enough to load the package.
few <- seq_len(min(length(y), 300))
invisible(peer(X[few, seq_len(min(ncol(X), 12)), drop = FALSE], y[few]))
seconds <- system.time(measure <- peer(X, y))[["elapsed"]]
cat(sprintf("%.17g %.17g\n", seconds, measure()))
