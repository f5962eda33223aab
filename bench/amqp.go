package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/Azure/go-amqp"

	"caudal/bench/load"
	"caudal/test/harness"
)

var atMostTwice = &target{text: "median ≤ 2", own: func(s series) bool { return s.Median <= 2 }}

func amqpDialer(node *harness.Process) func(context.Context, bool) (*amqp.Conn, error) {
	return func(ctx context.Context, useTLS bool) (*amqp.Conn, error) {
		if !useTLS {
			return amqp.Dial(ctx, "amqp://"+node.Listeners["amqp"], nil)
		}
		secure, err := trust(node.CAFile)
		if err != nil {
			return nil, err
		}
		return amqp.Dial(ctx, "amqps://"+node.Listeners["amqp_tls"], &amqp.ConnOptions{TLSConfig: secure})
	}
}

// amqpTrial sets Caudal's AMQP port against its own Kafka port, on one workload and transport.
func amqpTrial(w load.Workload, useTLS bool) trial {
	name := "amqp-" + race{workload: w, tls: useTLS}.name()
	return trial{name, func(ctx context.Context, c *contest) (_ []section, err error) {
		caudal, overAMQP := c.servers[0], w
		overAMQP.DialAMQP = func(ctx context.Context) (*amqp.Conn, error) { return caudal.dialAMQP(ctx, useTLS) }
		var lanes []lane
		defer func() { err = errors.Join(err, closeLanes(ctx, lanes...)) }()
		for _, w := range []load.Workload{overAMQP, w} {
			l, err := c.openLane(ctx, caudal, w, useTLS)
			if err != nil {
				return nil, err
			}
			lanes = append(lanes, l)
		}

		result := section{Name: name, Description: fmt.Sprintf("Caudal's AMQP port against its Kafka port, %d B events, %d partitions", w.ValueBytes, w.Partitions)}
		// Round 0 opens the partitions' files, and does not count.
		for number := range c.rounds + 1 {
			var cost [2]float64
			for i, protocol := range []string{"AMQP", "Kafka"} {
				s, err := lanes[i].round(ctx, c.roundLimit())
				if err != nil {
					return nil, fmt.Errorf("%s, round %d: %w", protocol, number, err)
				}
				log.Printf("%s: round %d, %s: %d events", name, number, protocol, s.Events)
				if cost[i] = max(s.server.cpu, clockTick).Seconds() * 1e9 / float64(s.Bytes); number > 0 {
					result.addOwn(protocol+" MB/s", nil, float64(s.Bytes)/1e6/s.Elapsed.Seconds())
					result.addOwn(protocol+" broker CPU, s/GB", nil, cost[i])
				}
			}
			if number > 0 {
				result.addOwn("CPU, AMQP over Kafka", atMostTwice, cost[0]/cost[1])
			}
		}
		if caudal.profileURL != "" {
			err = c.profile(ctx, lanes[0], name)
		}
		return []section{result}, err
	}}
}
