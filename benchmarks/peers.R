# Rscript peers.R PACKAGE TASK FILE ROWS COLUMNS ARGUMENT...: prints seconds, then a log-likelihood.
given <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(given[1], character.only = TRUE))
shape <- as.integer(given[4:5])
y <- matrix(readBin(given[3], "double", prod(shape)), shape[1])
set.seed(1)

clock <- function(work) {
  began <- Sys.time()
  force(work)
  as.numeric(Sys.time() - began, units = "secs")
}

tasks <- list(
  # Seconds for one EM iteration of a normal mixture.
  iteration = function(k) {
    z <- unmap(kmeans(y, as.integer(k))$cluster)
    control <- emControl(tol = 0, itmax = 300)
    each <- replicate(5, clock(fit <<- meVVV(y, z, control = control)))
    c(min(each) / abs(attr(fit, "info")[["iterations"]]), fit$loglik)
  },
  mclust = function(k) {
    name <- if (ncol(y) == 1) "V" else "VVV"
    c(clock(fit <- Mclust(drop(y), as.integer(k), name, verbose = FALSE)), fit$loglik)
  },
  # Seconds for one replicate of a 2N against 3N test, from k-means starts, to an absolute tolerance.
  matched_test = function(replicates, starts, tolerance) {
    null <- Mclust(y, 2, "VVV", verbose = FALSE)
    control <- emControl(tol = as.numeric(tolerance) / abs(null$loglik), itmax = 2000)
    total <- clock(for (replicate in seq_len(as.integer(replicates))) {
      mock <- sim("VVV", null$parameters, nrow(y))[, -1]
      for (k in 2:3) for (start in seq_len(as.integer(starts))) {
        meVVV(mock, unmap(kmeans(mock, k)$cluster), control = control)
      }
    })
    c(total / as.integer(replicates), null$loglik)
  },
  default_test = function(replicates) {
    count <- as.integer(replicates)
    run <- function(most) clock(mclustBootstrapLRT(y, "VVV", count, maxG = most, verbose = FALSE))
    c((run(2) - run(1)) / count, NA) # It always tests 1 against 2 first.
  },
  # The first d columns are fitted, and the rest move their means and the weights.
  flexmix = function(k, d) {
    table <- as.data.frame(y)
    fitted <- seq_len(as.integer(d))
    terms <- names(table)[-fitted]
    run <- function() {
      set.seed(1)
      models <- lapply(names(table)[fitted], function(name) FLXMRglm(reformulate(terms, name)))
      flexmix(~1, table, as.integer(k), model = models, concomitant = FLXPmultinom(reformulate(terms)))
    }
    fit <- run() # The first call also loads its methods.
    c(clock(run()), fit@logLik)
  },
  # The paper's settings, summed over the named models.
  mixsmsn = function(...) {
    families <- c(N = "Normal", T = "t", SN = "Skew.normal", ST = "Skew.t")
    total <- 0
    for (model in c(...)) {
      k <- as.integer(sub("[A-Z]+", "", model))
      family <- families[[sub("[0-9]+", "", model)]]
      total <- total + clock(fit <- smsn.mmix(y, nu = 5, g = k, family = family))
    }
    c(total, fit$logLik)
  }
)
cat(format(do.call(tasks[[given[2]]], as.list(given[-(1:5)])), digits = 12), "\n")
