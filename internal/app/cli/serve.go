package cli

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/internal/app/server"
)

// usualConfig is the name that the manual gives the configuration file.
const usualConfig = "onceward.toml"

func newServeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway, the upload server and the callback inbox",
		Long: `Run whatever is configured of the gateway, the upload server and the callback inbox.
With no configuration file and no --upstream, serve uploads behind a generated token.

A flag beats its environment variable (--admin-listen is ONCEWARD_ADMIN_LISTEN),
which beats the file. A file is read only if --config or ONCEWARD_CONFIG names it.
SIGTERM stops gracefully; SIGHUP reloads sources, destinations, keys and certificates.`,
		Example: `  onceward serve
  onceward serve --upstream http://127.0.0.1:3000
  onceward serve --config onceward.toml`,
		Args: exactly(0),
	}
	load := configFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		cfg, err := load()
		if err != nil {
			return err
		}
		log := startLogging(cfg.Log)
		if _, err := os.Stat(usualConfig); err == nil && !cfg.HasFile() {
			log.Warn(usualConfig + " is not being read; to use it, pass --config " + usualConfig)
		}
		server.PaceCollector(cfg)
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		return server.Run(command.Context(), cfg, server.Options{
			Logger: log, Greeting: command.ErrOrStderr(), Reloads: hangups, Reload: load,
		})
	}
	return command
}

func newCheckCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check",
		Short: "Validate the configuration, the keys it names and the store",
		Args:  exactly(0),
	}
	load := configFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		cfg, err := load()
		if err != nil {
			return err
		}
		if err := server.Check(command.Context(), cfg, startLogging(cfg.Log)); err != nil {
			return err
		}
		_, err = fmt.Fprintln(command.OutOrStdout(), "ok")
		return err
	}
	return command
}
