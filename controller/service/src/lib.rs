//! What both daemons need: logs, signals, metrics, watches and Events.
