package capture

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"caudal/internal/service/capture/archive"
	"caudal/internal/service/capture/store"
)

// fullEnough is the share of the size limit at which a window that was thought full does close.
const fullEnough = 0.9

// closeWindow captures from the next offset to the stable one, or to the size limit.
func (j *job) closeWindow() error {
	config, log, began := j.topic.Config.Capture, j.copy.Status(), time.Now()
	w := &window{From: j.Next, To: max(log.Stable, j.Next)}
	f := &file{job: j, window: w, limit: config.SizeBytes}
	defer f.close()
	if err := f.fill(); err != nil {
		return err
	}
	if w.Events > 0 {
		j.expansion = float64(f.size) / float64(f.stored)
	}
	var err error
	switch {
	case w.Events > 0 && j.work == closingBySize && float64(f.size) < fullEnough*float64(f.limit):
		return nil // The estimate was high, and is right now.
	case w.Events > 0:
		err = j.publish(f)
	default:
		err = j.closeEmpty(f)
	}
	switch {
	case err != nil:
	case j.work == closingBySize:
		j.opened = began
	case f.size >= f.limit: // The rest is as overdue.
	case began.Sub(j.opened) < 2*interval(j.topic):
		j.opened = j.opened.Add(interval(j.topic))
	default:
		j.opened = began
	}
	return err
}

func (j *job) publish(f *file) error {
	if err := f.stage(); err != nil {
		return err
	}
	p := j.progress
	p.Pending, p.Named = f.window, max(p.Named, f.named)
	if err := j.commit(p); err != nil {
		return err
	}
	if err := f.upload.Publish(); errors.Is(err, fs.ErrExist) {
		return nil // The next turn finds out whose it is.
	} else if err != nil {
		return f.explain(err)
	}
	return j.done(f.window)
}

// closeEmpty needs no ledger for its file, which can repeat no event.
func (j *job) closeEmpty(f *file) error {
	if f.window.To > j.Next {
		if err := j.done(f.window); err != nil {
			return err
		}
	}
	if j.work != closingByTime || j.topic.Config.Capture.SkipEmpty {
		return nil
	}
	if err := f.begin(); err != nil {
		return err
	}
	if err := f.stage(); err != nil {
		return err
	}
	if err := f.upload.Publish(); err != nil && !errors.Is(err, fs.ErrExist) {
		return f.explain(err)
	}
	j.Named = f.named
	return nil
}

func (j *job) done(w *window) error {
	p := j.progress
	if p.Next, p.Pending = w.To, nil; w.Events > 0 {
		p.noteFile(w)
	}
	if err := j.commit(p); err != nil {
		return err
	}
	j.broker.CountCaptured(j.topic.Namespace, j.topic.Name, w.Events, w.Bytes)
	return nil
}

// resume settles the window that the ledger holds.
func (j *job) resume() error {
	err := j.resumeAt(*j.Pending)
	// Enabling capture anew, with other settings, is the way out of a destination that is gone for good.
	if err != nil && j.loaded && j.ctx.Err() == nil && j.Pending != nil && j.Started != j.startVersion && j.start.Archive != j.Pending.Archive {
		j.logger.Warn("gave up a captured file that may not have been written", "namespace", j.topic.Namespace, "topic", j.topic.Name, "file", j.Pending.Name, "error", err)
		p := j.progress
		p.Pending = nil
		return j.commit(p)
	}
	return err
}

func (j *job) resumeAt(w window) error {
	f := &file{job: j, window: &w}
	defer f.close()
	if err := f.findDestination(); err != nil {
		return err
	}
	ours, err := j.isPublished(f.destination.Store, &w)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return f.explain(err)
	case ours:
		return j.done(&w)
	default:
		// Nobody can publish the window under that name now, so it may have another.
		f.destination, w = nil, window{From: w.From, To: w.To}
	}
	if err := f.fill(); err != nil {
		return err
	}
	if w.Events == 0 {
		return j.done(&w)
	}
	return j.publish(f)
}

func (j *job) isPublished(s store.Store, w *window) (bool, error) {
	size, err := s.Size(j.ctx, w.Name)
	if err != nil {
		return false, err
	}
	ours, err := w.Mark.IsOn(store.Reader(j.ctx, s, store.File{Name: w.Name, Size: size}))
	if ours && err == nil {
		err = s.Sync(w.Name)
	}
	return ours, err
}

// name gives the window the first free name from its beginning on. A partition's names
// only rise, whatever the clock does and however many windows close in a second.
func (f *file) name() error {
	j, w, config := f.job, f.window, f.job.topic.Config.Capture
	w.Destination, w.Encoding, w.Archive, w.Mark = config.Destination, config.Encoding, archiveOf(config), archive.NewMark()
	if err := f.findDestination(); err != nil {
		return err
	}
	began := time.Now().Add(-min(time.Since(j.opened), interval(j.topic)+time.Second))
	for f.named = max(began.Unix(), j.Named+1); ; f.named++ {
		var err error
		if w.Name, err = f.destination.place(j.cluster.View(), j.topic, j.index, time.Unix(f.named, 0)); err != nil {
			return err
		}
		if _, err := f.destination.Store.Size(j.ctx, w.Name); errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return f.explain(err)
		}
	}
}

func (f *file) findDestination() (err error) {
	f.destination, err = f.job.destinations.find(f.job.cluster.View(), f.job.topic.Namespace, f.window.Destination)
	return err
}

func (f *file) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("write %s to the destination %s: %w", f.window.Name, f.window.Destination, err)
}
