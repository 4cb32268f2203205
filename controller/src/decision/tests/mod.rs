//! The core against a store in memory, with the tests playing the agents.
