//! Turns sandbox runtimes on and off on its own node.
