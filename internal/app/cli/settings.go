package cli

import (
	"errors"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/internal/app/config"
)

// configFlags gives a command --config and the named flags of config.Flags, or
// all of them if none is named. The result loads the configuration.
func configFlags(command *cobra.Command, names ...string) func() (*config.Config, error) {
	return configFlagsWith(command, config.Load, names...)
}

// configFlagsWith is [configFlags] with another way to load.
func configFlagsWith(command *cobra.Command, load func(string, map[string]string) (*config.Config, error), names ...string) func() (*config.Config, error) {
	flags := command.Flags()
	file := flags.String("config", "", "configuration `FILE` (TOML)")
	for _, flag := range config.Flags(names...) {
		if flag.Switch {
			flags.Bool(flag.Name, false, flag.Usage)
		} else {
			flags.String(flag.Name, "", flag.Usage)
		}
	}
	return func() (*config.Config, error) {
		given := map[string]string{}
		for _, flag := range config.Flags(names...) {
			if flags.Changed(flag.Name) {
				given[flag.Name] = flags.Lookup(flag.Name).Value.String()
			}
		}
		cfg, err := load(*file, given)
		if bad, ok := errors.AsType[*config.Error](err); ok && bad.FromFlag() {
			return nil, usageError{err}
		}
		return cfg, err
	}
}

// startLogging makes the configured logger the default one, and returns it.
func startLogging(settings config.Log) *slog.Logger {
	options := &slog.HandlerOptions{Level: settings.Level}
	var handler slog.Handler = slog.NewTextHandler(os.Stderr, options)
	if settings.Format == config.LogJSON {
		handler = slog.NewJSONHandler(os.Stderr, options)
	}
	logger := slog.New(handler)
	slog.SetDefault(logger)
	return logger
}
