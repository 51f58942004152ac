// Package cli holds the commands of the onceward binary. Results go to standard
// output; progress and logs go to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Exit codes.
const (
	exitSuccess = 0
	exitFailure = 1
	exitUsage   = 2
)

// A usageError is a command's report that it was called wrongly.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs the command line and returns its exit code. The first SIGINT or
// SIGTERM ends the command's context, and a second ends the process.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	root := &cobra.Command{
		Use:           "onceward",
		Short:         "Make retried requests, uploads and payment callbacks take effect once",
		Version:       versionLine(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("onceward {{.Version}}\n")
	addGroup(root, "Run a server:", newServeCommand(), newCheckCommand(), newSchemaCommand(), newBackupCommand(), newRestoreCommand(), newSalvageCommand(), newClockCommand())
	addGroup(root, "Inspect and repair a running server:", newStatusCommand(), newEventsCommand(), newExpectedCommand(), newStatementsCommand(), newKeysCommand(), newUploadsCommand(), newAlertsCommand())
	addGroup(root, "Send to a server:", newUploadCommand(), newTriggerCommand(), newSandboxCommand())
	root.AddCommand(newCollisionsCommand(), newVersionCommand())
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // It has just been added.
	refuseUnknownCommands(completion)

	// Cobra's own errors, about flags and arguments, all come before a command runs.
	ran := false
	noteRuns(root, &ran)
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitSuccess
	}
	fmt.Fprintln(os.Stderr, "onceward:", err)
	if _, misused := errors.AsType[usageError](err); misused || !ran {
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", command.CommandPath())
		return exitUsage
	}
	return exitFailure
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
	}
	root.AddCommand(commands...)
}

func noteRuns(command *cobra.Command, ran *bool) {
	if run := command.RunE; run != nil {
		command.RunE = func(command *cobra.Command, args []string) error {
			*ran = true
			return run(command, args)
		}
	}
	for _, child := range command.Commands() {
		noteRuns(child, ran)
	}
}
