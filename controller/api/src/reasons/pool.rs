//! Reasons that the controller gives.

reasons! {
    NO_NODES_SELECTED = "NoNodesSelected": "The pool's selector matches no node." => "";
}
