package quota

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
)

// ErrThrottled marks a request that was refused for its rate. Each such error is a Throttled.
var ErrThrottled = errors.New("too many requests")

// Throttled says which rate was passed, and when to try again.
type Throttled struct {
	Reason string
	Wait   time.Duration
}

func (t Throttled) Error() string { return fmt.Sprintf("%s; try again in %s s", t.Reason, t.Seconds()) }
func (Throttled) Unwrap() error   { return ErrThrottled }

// Seconds is the wait as Retry-After has it.
func (t Throttled) Seconds() string { return strconv.Itoa(max(1, int(math.Ceil(t.Wait.Seconds())))) }
