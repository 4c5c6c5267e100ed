package onnxruntime

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
)

// logLevels has the level of each OrtLoggingLevel, from verbose to fatal.
var logLevels = []slog.Level{slog.LevelDebug, slog.LevelInfo, slog.LevelWarn, slog.LevelError, slog.LevelError + 4}

// C may not keep a Go pointer, so it knows a logger by its key.
var (
	loggers       sync.Map // from uintptr to *slog.Logger
	lastLoggerKey atomic.Uintptr
)

// WithLogger sends the session's log to a logger, from the lowest level that it has enabled
// when the model is opened. Its handler is called from the runtime's threads, and must not panic or
// use the session. A nil logger changes nothing.
func WithLogger(logger *slog.Logger) Option {
	if logger == nil {
		return Option{}
	}
	return Option{func(s *setup) error {
		lowest := slices.IndexFunc(logLevels, func(level slog.Level) bool { return logger.Enabled(context.Background(), level) })
		if lowest < 0 {
			return nil
		}
		key := lastLoggerKey.Add(1)
		loggers.Store(key, logger)
		s.session.releases = append(s.session.releases, func() { loggers.Delete(key) })
		if err := s.try(setLogSeverity, s.options, uintptr(lowest)); err != nil {
			return err
		}
		return s.try(setLoggingFunction, s.options, logCallback(), key)
	}}
}

// forwardLog is an OrtLoggingFunction. It has a result because a callback on Windows must.
func forwardLog(key, severity, _, _, location, message uintptr) uintptr {
	if logger, ok := loggers.Load(key); ok {
		level := logLevels[min(uint32(severity), logFatalOnly)]
		logger.(*slog.Logger).Log(context.Background(), level, goString(message), "location", goString(location))
	}
	return 0
}
