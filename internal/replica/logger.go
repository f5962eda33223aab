package replica

import (
	"fmt"
	"log/slog"
)

// raftLogger drops Raft's narration, and hides its warnings, which thousands of groups would make unreadable.
type raftLogger struct{ logger *slog.Logger }

func (raftLogger) Debug(...any)          {}
func (raftLogger) Debugf(string, ...any) {}
func (raftLogger) Info(...any)           {}
func (raftLogger) Infof(string, ...any)  {}

func (l raftLogger) Warning(v ...any) { l.logger.Debug("raft", "message", fmt.Sprint(v...)) }
func (l raftLogger) Error(v ...any)   { l.logger.Error("raft", "message", fmt.Sprint(v...)) }
func (raftLogger) Fatal(v ...any)     { panic(fmt.Sprint(v...)) }
func (raftLogger) Panic(v ...any)     { panic(fmt.Sprint(v...)) }

func (l raftLogger) Warningf(format string, v ...any) { l.Warning(fmt.Sprintf(format, v...)) }
func (l raftLogger) Errorf(format string, v ...any)   { l.Error(fmt.Sprintf(format, v...)) }
func (l raftLogger) Fatalf(format string, v ...any)   { l.Fatal(fmt.Sprintf(format, v...)) }
func (l raftLogger) Panicf(format string, v ...any)   { l.Panic(fmt.Sprintf(format, v...)) }
