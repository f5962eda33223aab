package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"caudal/internal/access"
	"caudal/internal/load"
	"caudal/internal/node"
	"caudal/test/harness"
)

// A carrier returns the workload with its events on another protocol than Kafka's.
type carrier func(n *harness.Process, w load.Workload, useTLS bool) (load.Workload, error)

// protocolTrial sets another of Caudal's ports against its Kafka port, on one workload and transport.
func protocolTrial(protocol string, carry carrier, w load.Workload, useTLS bool) trial {
	name := strings.ToLower(protocol) + "-" + withTLS(w.Name, useTLS)
	return trial{name, "protocols", true, func(ctx context.Context, c *contest) ([]section, error) {
		result := section{Name: name, Baseline: "Kafka's protocol", Description: fmt.Sprintf(
			"Caudal's %s port against its Kafka port, %d B events, %d partitions", protocol, w.ValueBytes, w.Partitions)}
		s, err := c.solo(ctx, 1)
		if err != nil {
			return nil, err
		}
		carried, err := carry(s.nodes[0], w, useTLS)
		if err != nil {
			return nil, err
		}
		if _, err := c.open(ctx, protocol, s, carried, load.Target{}); err != nil {
			return nil, err
		}
		if _, err := c.open(ctx, result.Baseline, s, w, load.Target{Endpoint: s.endpoint(useTLS)}); err != nil {
			return nil, err
		}
		err = c.takeTurns(ctx, name, c.lanes, c.roundLimit(), func(l *lane, s sample) {
			result.add(bytesFigure, nil, l.name, s.mbPerSecond())
			result.add(cpuPerGBFigure, atMostTwice, l.name, s.cpuPerGB())
		})
		return []section{result}, err
	}}
}

// eachPartition runs work side by side, and adds up the events that it reports.
func eachPartition(ctx context.Context, partitions int32, work func(context.Context, int32) (int64, error)) (load.Result, error) {
	var total atomic.Int64
	began := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for partition := range partitions {
		group.Go(func() error {
			events, err := work(ctx, partition)
			total.Add(events)
			return err
		})
	}
	err := group.Wait()
	return load.Result{Events: total.Load(), Elapsed: time.Since(began)}, err
}

// batchBytes of values leave room for their framing in a batch of 1 MiB.
const batchBytes = 1_000_000

// batchesUntil returns a function that says, after each batch, whether the limit allows another.
func batchesUntil(limit load.Limit) func() bool {
	var sent atomic.Int64
	end := time.Now().Add(limit.Time)
	return func() bool { return time.Now().Before(end) && sent.Add(batchBytes) < limit.Bytes }
}

// overHTTP keeps one batch of text events in flight for each partition.
func overHTTP(n *harness.Process, w load.Workload, useTLS bool) (load.Workload, error) {
	events := make([]struct{ Body string }, batchBytes/w.ValueBytes)
	for i := range events {
		events[i].Body = base64.StdEncoding.EncodeToString(load.RandomBytes(w.ValueBytes))[:w.ValueBytes]
	}
	batch, err := json.Marshal(events)
	if err != nil {
		return w, err
	}
	key, err := access.ParseConnectionString(n.ConnectionString)
	if err != nil {
		return w, err
	}
	secure, err := trust(n.CAFile)
	base, token := "http://"+n.Listeners[node.HTTP], key.Token(time.Now().Add(24*time.Hour))
	if useTLS {
		base = "https://" + n.Listeners[node.HTTPS]
	}
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: secure, MaxIdleConnsPerHost: int(w.Partitions)}}
	w.Send = func(ctx context.Context, topic string, limit load.Limit) (load.Result, error) {
		another := batchesUntil(limit)
		return eachPartition(ctx, w.Partitions, func(ctx context.Context, partition int32) (sent int64, _ error) {
			url := fmt.Sprintf("%s/%s/partitions/%d/messages", base, topic, partition)
			for more := true; more; more = another() {
				request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(batch))
				if err != nil {
					return sent, err
				}
				request.Header = http.Header{"Authorization": {token}, "Content-Type": {"application/vnd.microsoft.servicebus.json"}}
				if err := call(client, request, io.Discard); err != nil {
					return sent, err
				}
				sent += int64(len(events))
			}
			return sent, nil
		})
	}
	return w, err
}
