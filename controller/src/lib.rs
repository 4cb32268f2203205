//! Picks nodes for a rollout and aggregates what agents report.
