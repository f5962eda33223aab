package amqp

import "time"

// Counts. Packages frame and amqptype bound frames and nesting, socket connections, and a hub its messages.
const (
	// Each of these is for one connection.
	maxSessions = 5000
	maxLinks    = 5000
	maxTokens   = 2 * maxLinks
	// These hold until a credential has been shown. The Java SDK begins a session
	// for each partition that it is asked for, and only then puts a token.
	maxStrangerSessions = 2000
	maxStrangerLinks    = 16
	// Reading waits while this many messages are not yet durable, or requests not yet answered.
	maxPublishing = 256
	maxRequests   = 64

	// senderCredit is how many messages a client may send ahead on a link.
	senderCredit = 1000
)

// Sizes, each for one connection.
const (
	maxName         = 1 << 10  // of a link, an address or an audience
	maxRequestBytes = 32 << 10 // a message to $cbs or $management
	maxQueuedBytes  = 256 << 10
	// Messages that have begun and not ended may hold this much.
	maxAssemblingBytes = 128 << 20
	// Reading waits while this much is not yet durable, or not yet written to the socket.
	maxPublishingBytes = 16 << 20
	maxUnwrittenBytes  = 1 << 20
	// maxStrangerBytes replaces each limit on queued, unfinished and unwritten bytes until a credential has been shown.
	maxStrangerBytes = 2 * maxRequestBytes

	inputBytes  = 4 << 10
	outputBytes = 256 << 10
	readBytes   = 256 << 10 // what a link takes from its partition at a time, or one batch
)

// Times.
const (
	loginTimeout = 20 * time.Second // from connecting to the first good credential
	// idleTimeout is what the server states. As the standard advises, it waits twice as long.
	idleTimeout    = 2 * time.Minute
	minIdleTimeout = 100 * time.Millisecond // that a client may ask for
	messageTimeout = time.Minute            // for the frames of one message
	// urgentTimeout replaces it while others wait for memory.
	urgentTimeout = 5 * time.Second
	// The Python SDK reads its socket only between calls to the application.
	writeTimeout = 5 * time.Minute
	closeTimeout = time.Second
	// holdTimeout is how long a link keeps what it has read while its client takes no more.
	holdTimeout = time.Second

	longestTick  = time.Second
	fetchWait    = 30 * time.Second
	retryPause   = 100 * time.Millisecond
	checkTimeout = 30 * time.Second // for an attach or a request, which may wait for leaders
)
