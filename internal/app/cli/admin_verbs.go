package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/wire"
)

// A call is one run of a command against the admin API.
type call struct {
	*adminapi.Client
	command *cobra.Command
	args    []string
	json    bool
}

func (c call) context() context.Context { return c.command.Context() }

// print writes value as JSON, or whatever describe makes of it.
func (c call) print(value any, describe func(*sheet)) error {
	if c.json {
		return printJSON(c.command.OutOrStdout(), value)
	}
	var text sheet
	describe(&text)
	_, err := text.WriteTo(c.command.OutOrStdout())
	return err
}

func (c call) note(format string, args ...any) {
	fmt.Fprintln(c.command.ErrOrStderr(), printable(fmt.Sprintf(format, args...)))
}

// adminVerb makes a command that calls the admin API.
func adminVerb(use, short string, args cobra.PositionalArgs, run func(call) error) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Long: short + ".\n\n" + adminHelp, Args: args}
	connect := adminFlags(command)
	asJSON := command.Flags().Bool("json", false, "print JSON, in the forms of the admin API")
	command.RunE = func(command *cobra.Command, args []string) error {
		client, err := connect()
		if err != nil {
			return err
		}
		err = run(call{client, command, args, *asJSON})
		if problem, ok := errors.AsType[*wire.Problem](err); ok && problem.Status == http.StatusBadRequest {
			return usageError{errors.New(printable(err.Error()))}
		}
		if err != nil && printable(err.Error()) != err.Error() {
			return errors.New(printable(err.Error()))
		}
		return err
	}
	return command
}

// adminNoun makes a command that lists records by itself, and has list and
// other verbs under it.
func adminNoun(name, short string, list func() *cobra.Command, verbs ...*cobra.Command) *cobra.Command {
	noun := list()
	noun.Use, noun.Short, noun.Long = name, short, short+". With no command, list them.\n\n"+adminHelp
	noun.AddCommand(append(verbs, list())...)
	return noun
}

// A kind is one sort of record in the admin API.
type kind[T any] struct {
	path    string
	states  []string
	header  []string
	row     func(T) []string
	details func(*sheet, T)
}

func (k kind[T]) table(s *sheet, items []T) {
	rows := [][]string{k.header}
	for _, item := range items {
		rows = append(rows, k.row(item))
	}
	s.table(rows)
}

// A filter is the name and usage of a flag that becomes a query parameter.
type filter = [2]string

func addFilters(command *cobra.Command, filters []filter) {
	for _, filter := range filters {
		command.Flags().String(filter[0], "", filter[1])
	}
}

func (k kind[T]) stateFilter() filter {
	return filter{"state", "only those in a `STATE`: " + strings.Join(k.states, ", ")}
}

func (k kind[T]) query(c call, filters []filter) (url.Values, error) {
	query := url.Values{}
	for _, filter := range filters {
		query.Set(filter[0], c.command.Flags().Lookup(filter[0]).Value.String())
	}
	if state := query.Get("state"); state != "" && !slices.Contains(k.states, state) {
		return nil, usagef("--state is one of %s", strings.Join(k.states, ", "))
	}
	if query.Has("zone") {
		if err := pinTimes(&query["from"][0], &query["until"][0], &query["zone"][0]); err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return query, nil
}

func (k kind[T]) listVerb(filters ...filter) *cobra.Command {
	var limit int
	if len(k.states) > 0 {
		filters = append(filters, k.stateFilter())
	}
	filters = append(filters, filter{"cursor", "continue from the `CURSOR` of an earlier list"})
	command := adminVerb("list", "List "+k.path, exactly(0), func(c call) error {
		if limit < 1 {
			return usagef("--limit must be at least 1")
		}
		query, err := k.query(c, filters)
		if err != nil {
			return err
		}
		return k.list(c, query, limit)
	})
	addFilters(command, filters)
	command.Flags().IntVar(&limit, "limit", 50, "list at most `N`")
	return command
}

func (k kind[T]) list(c call, query url.Values, limit int) error {
	all := adminapi.Page[T]{Items: []T{}}
	for more := true; more; more = all.Next != "" && len(all.Items) < limit {
		var page adminapi.Page[T]
		query.Set("limit", strconv.Itoa(min(limit-len(all.Items), adminapi.MaxPage)))
		if err := c.Get(c.context(), k.path, query, &page); err != nil {
			return err
		}
		all.Items, all.Next = append(all.Items, page.Items...), page.Next
		all.Unreadable += page.Unreadable
		query.Set("cursor", page.Next)
	}
	err := c.print(all, func(s *sheet) { k.table(s, all.Items) })
	if all.Next != "" && !c.json {
		c.note("There may be more: raise --limit, or add --cursor %s", all.Next)
	}
	return cmp.Or(err, checkReadable(all.Unreadable))
}

func (k kind[T]) record(id string) string {
	return k.path + "/" + url.PathEscape(strings.TrimSpace(id))
}

func (k kind[T]) showVerb(short string) *cobra.Command {
	return adminVerb("show ID", short, exactly(1), func(c call) error {
		var item T
		if err := c.Get(c.context(), k.record(c.args[0]), nil, &item); err != nil {
			return err
		}
		return c.print(item, func(s *sheet) { k.details(s, item) })
	})
}

// act posts an action for each id among the arguments, and stops at a failure.
func (k kind[T]) act(c call, action string, request any, result string) error {
	for _, id := range c.args {
		var done adminapi.Done
		if err := c.Post(c.context(), k.record(id)+"/"+action, request, &done); err != nil {
			return fmt.Errorf("%s: %w", id, err)
		}
		if err := c.print(done, func(s *sheet) { s.table([][]string{{done.ID, result}}) }); err != nil {
			return err
		}
	}
	return nil
}

// findVerb makes "find", which shows the part of a search that pick returns.
func (k kind[T]) findVerb(short string, pick func(call, adminapi.Found) adminapi.Page[T]) *cobra.Command {
	return adminVerb("find TEXT", short, exactly(1), func(c call) error {
		scope, _ := c.command.Flags().GetString("scope") // Only keys have one.
		var found adminapi.Found
		if err := c.Get(c.context(), "search", url.Values{"q": {c.args[0]}, "scope": {scope}}, &found); err != nil {
			return err
		}
		page := pick(c, found)
		if len(page.Items) == 0 && !c.json {
			return cmp.Or(checkReadable(page.Unreadable), fmt.Errorf("no %s match %q exactly", k.path, c.args[0]))
		}
		return cmp.Or(c.print(page, func(s *sheet) { k.table(s, page.Items) }), checkReadable(page.Unreadable))
	})
}
