package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/internal/app/admin/adminapi"
)

var keyKind = kind[adminapi.Key]{
	path:   "keys",
	states: []string{"running", "done", "unknown"},
	header: []string{"ID", "STATE", "ATTEMPT", "KEY", "SCOPE", "REQUEST", "STARTED", "REPLY", "EXPIRES"},
	row: func(k adminapi.Key) []string {
		return []string{k.ID, k.State, k.Attempt, k.Key, k.Scope, requestOf(k), localTime(k.Started), replyOf(k), localTime(k.Expires)}
	},
	details: describeKey,
}

func requestOf(k adminapi.Key) string { return strings.TrimSpace(k.Method + " " + k.Path) }

func replyOf(k adminapi.Key) string {
	switch {
	case k.Outcome == nil:
		return ""
	case k.Outcome.NotKept:
		return fmt.Sprintf("%d (not kept)", k.Outcome.Status)
	}
	return strconv.Itoa(k.Outcome.Status)
}

func newKeysCommand() *cobra.Command {
	find := keyKind.findVerb("Find keys by their text or id", func(c call, found adminapi.Found) adminapi.Page[adminapi.Key] {
		if found.MoreKeys {
			c.note("Only the latest running and unknown keys were compared: add --scope to find any.")
		}
		return adminapi.Page[adminapi.Key]{Items: found.Keys}
	})
	find.Flags().String("scope", "", "the caller's `SCOPE`, from scope_header or authorize_url")
	return adminNoun("keys", "Find idempotency keys, and decide those in doubt", func() *cobra.Command { return keyKind.listVerb() },
		find, keyKind.showVerb("Show a key and the reply that it replays"), newResolveCommand(), newReleaseCommand())
}

const attemptUsage = "the `ATTEMPT` that you checked, as list and show print it; if the key has moved on, nothing is done"

func newReleaseCommand() *cobra.Command {
	var attempt string
	command := adminVerb("release ID...", "Free keys that are unknown or replay an error, so that a retry runs", atLeast(1), func(c call) error {
		if attempt != "" && len(c.args) > 1 {
			return usagef("--attempt goes with one key")
		}
		for _, id := range c.args {
			c.args = []string{id}
			if err := releaseKey(c, attempt); err != nil {
				return err
			}
		}
		return nil
	})
	command.Flags().StringVar(&attempt, "attempt", "", attemptUsage)
	return command
}

func releaseKey(c call, attempt string) error {
	var key adminapi.Key
	if err := c.Get(c.context(), keyKind.record(c.args[0]), nil, &key); err != nil {
		return fmt.Errorf("%s: %w", c.args[0], err)
	}
	if err := keyKind.act(c, "release", adminapi.Seen{Attempt: cmp.Or(attempt, key.Attempt)}, "released"); err != nil {
		return err
	}
	if time.Now().Before(key.Settles) {
		c.note("The first attempt could still take effect until %s.", localTime(key.Settles))
	}
	return nil
}

func newResolveCommand() *cobra.Command {
	var (
		outcome        = adminapi.Resolution{Outcome: adminapi.Outcome{Headers: adminapi.Headers{}}}
		headers        []string
		body, bodyFile string
	)
	command := adminVerb("resolve ID --status CODE", "Say that an unknown key's effect happened, and what to replay", exactly(1), func(c call) error {
		for _, header := range headers {
			name, value, ok := strings.Cut(header, ":")
			if !ok {
				return usagef("--header takes 'Name: value', not %q", header)
			}
			name = strings.TrimSpace(name)
			outcome.Headers[name] = append(outcome.Headers[name], strings.TrimSpace(value))
		}
		content, err := readBody(c, body, bodyFile)
		if err != nil {
			return err
		}
		outcome.Binary = content
		return keyKind.act(c, "resolve", outcome, "resolved")
	})
	flags := command.Flags()
	flags.StringVar(&outcome.Attempt, "attempt", "", attemptUsage)
	flags.IntVar(&outcome.Status, "status", 0, "the reply's status `CODE`; 200 for a Go function's result")
	flags.StringArrayVar(&headers, "header", nil, "a `HEADER` of the reply, as 'Name: value'; may be repeated")
	flags.StringVar(&body, "body", "", "the reply's body, as `TEXT`")
	flags.StringVar(&bodyFile, "body-file", "", "the reply's body, byte for byte from a `FILE`; - is standard input")
	_ = command.MarkFlagRequired("status") // The flag exists.
	command.MarkFlagsMutuallyExclusive("body", "body-file")
	return command
}

// maxReply is the most that a key stores.
const maxReply = 4 << 20

func readBody(c call, text, path string) ([]byte, error) {
	source := c.command.InOrStdin()
	switch path {
	case "":
		return []byte(text), nil
	case "-":
	default:
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	content, err := io.ReadAll(io.LimitReader(source, maxReply+1))
	if len(content) > maxReply {
		return nil, fmt.Errorf("a stored reply has at most %d bytes", maxReply)
	}
	return content, err
}

func describeKey(s *sheet, k adminapi.Key) {
	s.facts([][]string{
		{"ID", k.ID}, {"State", k.State}, {"Attempt", k.Attempt}, {"Key", k.Key}, {"Scope", k.Scope}, {"Request", requestOf(k)}, {"Started", localTime(k.Started)},
		{"Lease end", localTime(k.LeaseEnd)}, {"Settles", localTime(k.Settles)}, {"Expires", localTime(k.Expires)}, {"Reply", replyOf(k)},
	})
	if k.Outcome == nil || k.Outcome.NotKept {
		return
	}
	s.heading("Replays")
	for _, name := range slices.Sorted(maps.Keys(k.Outcome.Headers)) {
		s.lines(name + ": " + strings.Join(k.Outcome.Headers[name], ", "))
	}
	s.WriteByte('\n')
	s.lines(cmp.Or(k.DecodedBody, string(k.Outcome.Text), fmt.Sprintf("(%d bytes, and no text)", len(k.Outcome.Binary))))
}
