package compat

import (
	"crypto/rand"
	"path/filepath"
	"sync"
	"testing"

	"caudal/test/compat/protocol"
)

// A classArchive lets JVMs with one class path map the classes that a first run has loaded and verified.
type classArchive struct {
	once sync.Once
	file string
}

// options gives the variable for a JVM's environment. The first call makes the archive with warmUp.
func (a *classArchive) options(warmUp func(options string)) string {
	const silent = " -Xlog:disable" // Its warnings would go to standard output.
	a.once.Do(func() {
		a.file = filepath.Join(scratch, rand.Text()+".jsa")
		warmUp(quickJVM + silent + " -XX:ArchiveClassesAtExit=" + a.file)
	})
	return quickJVM + silent + " -XX:SharedArchiveFile=" + a.file
}

// warmUp uses each part of a client once.
func (c client) warmUp(t *testing.T, options string) {
	plain := c
	plain.classes, plain.env = nil, []string{options}
	topic := observe(t).newTopic(1)
	p := plain.start(t, "warm-up").openProducer(plain, "gzip")
	p.send(topic, orders(0, 1))
	p.call(protocol.Command{Op: protocol.Topics})
	observe(t).awaitCommitted(topic, []string{topic}, p.consume(topic, topic))
	p.finish()
}

var toolClasses classArchive

func toolOptions(t *testing.T) string {
	return toolClasses.options(func(options string) {
		k := newTools(t)
		k.options = options
		k.run(groupsTool, "--list")
	})
}
