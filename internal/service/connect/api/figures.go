package api

// TaskStates are those that a task can be in.
var TaskStates = []State{Unassigned, Running, Paused, Failed, Restarting}

// Figures are one node's part of a connector's metrics. They travel between nodes.
type Figures struct {
	Namespace, Connector string
	// States counts all the tasks, and Retrying those of them that are backing off. Only the node that places tasks has them.
	States   map[State]int
	Retrying int
	// Ran says that the node has run a task, and so has the rest.
	Ran                                               bool
	Records, Filtered, DeadLetters, Retries, Failures int64
}
