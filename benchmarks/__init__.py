"""The benchmarks that produce the measured figures of the manual."""
