package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// profile keeps up the load for as long as the server records. It has a round
// of its own, since recording costs CPU.
func (c *contest) profile(ctx context.Context, l lane, name string) error {
	seconds := int(math.Ceil(c.round.Seconds()))
	limit := c.roundLimit()
	limit.Time = time.Duration(seconds) * time.Second
	var saved atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer saved.Store(true)
		return download(ctx, fmt.Sprintf("%s?seconds=%d", l.server.profileURL, seconds), filepath.Join(c.profileDir, name+".prof"))
	})
	group.Go(func() error {
		for limit.Time > 0 && !saved.Load() {
			result, err := l.Run(ctx, limit)
			if err != nil {
				return err
			}
			limit.Time -= result.Elapsed
		}
		return nil
	})
	return group.Wait()
}

func download(ctx context.Context, url, file string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return os.WriteFile(file, body, 0o644)
}
