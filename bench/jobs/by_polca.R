# The job `latent-classes` in poLCA. It prints the same JSON line as jobs.py, whose settings it repeats.
suppressMessages(library(poLCA))
answers <- read.csv(file.path(Sys.getenv("LVZOO_DATA"), "small/election.csv"), stringsAsFactors = TRUE)[1:12]
answers <- answers[rep(seq_len(nrow(answers)), as.integer(Sys.getenv("LVZOO_GROWTH", "1"))), ]
items <- as.formula(sprintf("cbind(%s) ~ 1", paste(names(answers), collapse = ",")))
megabytes <- function(key) as.numeric(gsub("\\D", "", grep(key, readLines("/proc/self/status"), value = TRUE))) / 1024
fit <- function(seed, data) {
  set.seed(seed)
  poLCA(items, data, nclass = 3, maxiter = 5000, tol = 1e-6 * nrow(data), na.rm = FALSE, verbose = FALSE, calc.se = FALSE)
}
invisible(fit(0, answers[1:200, ]))
cat("5", file = "/proc/self/clear_refs")
before <- megabytes("VmRSS")
runs <- sapply(0:20, function(seed) {
  start <- Sys.time()
  likelihood <- fit(seed, answers)$llik / nrow(answers)
  c(as.numeric(Sys.time() - start, units = "secs"), likelihood, megabytes("VmHWM") - before)
})
cat(sprintf('{"job": "latent-classes", "program": "poLCA", "megabytes": %f, "seconds": %f, "log_likelihood": %.9f}\n',
            runs[3, 1], median(runs[1, ]), median(runs[2, ])))
