//! Reasons that the controller gives.

reasons! {
    AS_EXPECTED = "AsExpected": "Nothing is wrong or under way." => "";
    ALL_NODES_READY = "AllNodesReady": "Every node that is neither held nor ineligible has the pool's version." => "";
    NO_NODES_SELECTED = "NoNodesSelected": "The pool's selector matches no node."
        => "If it should, compare nodeSelector with `kubectl get nodes --show-labels`.";
    USABLE = "Usable": "The extension is valid, and each handler has its RuntimeClass." => "";

    EXTENSION_NOT_FOUND = "ExtensionNotFound": "The pool names a SandboxExtension that does not exist."
        => "Create it, or correct the pool's extensions.";
    EXTENSION_TERMINATING = "ExtensionTerminating": "The SandboxExtension is being deleted."
        => "Create it again once it is gone, or take it out of the pool.";
    EXTENSION_INVALID = "ExtensionInvalid": "The SandboxExtension has a mistake, such as a config that is not TOML."
        => "Correct what the message names.";
    RUNTIME_CLASS_NOT_FOUND = "RuntimeClassNotFound": "No RuntimeClass names the handler."
        => "Create one that selects on the handler's ready label.";
    RUNTIME_CLASS_UNGUARDED = "RuntimeClassUnguarded": "No RuntimeClass of the handler selects on its ready label, so pods could land on nodes that lack it."
        => "Add the label to the RuntimeClass's scheduling.nodeSelector.";
    HANDLER_CONFLICT = "HandlerConflict": "Two extensions of the pool have a handler of the same name."
        => "Rename one handler, or take one extension out of the pool.";
    EXTENSIONS_NOT_READY = "ExtensionsNotReady": "The node keeps what it has until the pool's extensions can be used."
        => "Mend what the pool's ExtensionsReady condition names.";

    ROLLING_OUT = "RollingOut": "Nodes are preparing or changing." => "";
    GRANTED = "Granted": "The node has been given its turn." => "";
    WAITING_FOR_REPORT = "WaitingForReport": "The agent has not yet answered the node's latest spec." => "";
    WAITING_FOR_SLOT = "WaitingForSlot": "As many nodes as maxUnavailable allows are changing, soaking, failed or, for a drain, down."
        => "Wait. If the pool is Stalled, mend those nodes and retry, or hold them.";
    WAITING_FOR_CANARY = "WaitingForCanary": "The first nodes have not yet verified and soaked the new version."
        => "Wait. If the pool is Stalled, correct the extension, or hold the canary so that another node is tried.";
    WAITING_FOR_WINDOW = "WaitingForWindow": "The change is disruptive and no maintenance window is open."
        => "Wait until the time in the message, or edit rollout.windows.";
    WAITING_FOR_FINALIZER = "WaitingForFinalizer": "No node is changed until the pool has its finalizer."
        => "If it lasts, the controller's log says why the API server refuses it.";
    PAUSED = "Paused": "The pool's rollout.paused is true." => "Set it to false to go on.";
    HELD = "Held": "The Node has the annotation sandbar.dev/hold." => "Remove the annotation to go on.";
    DELETING = "Deleting": "The pool is deleted, and stays until its nodes are disabled."
        => "If it lasts, status.attention names the nodes. Hold one to leave it as it is.";

    NO_REPORT = "NoReport": "The node's agent has not reported yet." => "If it lasts, read the agent's log.";
    AGENT_NOT_RUNNING = "AgentNotRunning": "The node has no Ready agent pod."
        => "See the pods of the DaemonSet sandbar-agent, and check that its nodeSelector covers the node.";
    NODE_NOT_READY = "NodeNotReady": "The Node is not Ready." => "Bring it back, delete it or hold it.";
    NODE_DEADLINE_EXCEEDED = "NodeDeadlineExceeded": "A node has been changing, or silent, for longer than nodeDeadline."
        => "Mend the node and retry, or hold or delete it. If it is only slow, raise rollout.nodeDeadline.";
    NODES_UNAVAILABLE = "NodesUnavailable": "Some nodes do not serve their handlers, or cannot be heard."
        => "status.attention names them.";
    NODES_FAILED = "NodesFailed": "Nodes have failed."
        => "Run `kubectl sandbar why NODE`. Then correct the extension, or mend the node and retry.";
    NODE_CONFLICT = "NodeConflict": "The pool selects a node that belongs to another pool."
        => "Change a selector or the node's labels, so that one pool selects it.";
    ALL_NODES_INELIGIBLE = "AllNodesIneligible": "No node of the pool has what its extensions require."
        => "status.attention says what each lacks. Select other nodes, or correct requires.";
    INELIGIBLE_NODE_OUTDATED = "IneligibleNodeOutdated": "A node keeps an older version, since it lacks what the new one requires."
        => "Give it what it lacks, hold it, or take it out of the pool.";
    INVALID_WINDOW = "InvalidWindow": "A maintenance window has an unknown time zone, and never opens."
        => "Give an IANA time zone, such as Europe/Berlin.";
    UNREADABLE = "Unreadable": "The controller cannot read the object, and leaves it and its nodes as they are."
        => "Upgrade the controller to the version of the CRDs and the agents, or correct what the message names.";
    WRITE_REFUSED = "WriteRefused": "The API server refuses the controller's write to the SandboxNode."
        => "Mend what the message names, such as an admission policy. The controller tries again.";
}
