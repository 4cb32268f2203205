//! End-to-end tests, simulations and benchmarks.
