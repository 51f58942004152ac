package admin

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/app/admin/language"
)

const (
	oldBacklog        = 15 * time.Minute
	lowDisk           = 2 << 30
	certificateNotice = 30 * 24 * time.Hour
	// listenerNotice is shorter, since automatic renewal often waits until 30 days are left.
	listenerNotice = 14 * 24 * time.Hour
)

// A concern is an [adminapi.Concern] that is not yet in a language.
type concern struct {
	kind, subject    string
	urgent, thisNode bool
	title, advice    language.Text
	detail           string
}

func (c concern) in(tag language.Tag) adminapi.Concern {
	return adminapi.Concern{
		ID: strings.TrimSuffix(c.kind+":"+c.subject, ":"), Kind: c.kind, Subject: c.subject, Urgent: c.urgent, ThisNode: c.thisNode,
		Title: c.title.In(tag), Advice: c.advice.In(tag), Detail: c.detail,
	}
}

// finders each read one sort of concern from the store.
func (a *API) finders() []func(context.Context) ([]concern, error) {
	return []func(context.Context) ([]concern, error){a.uploadConcerns, a.alertConcerns, a.untypedConcerns, a.gatewayAdvice}
}

// Attention lists what needs a person, urgent things first. If the store fails, it
// returns the error with the concerns that this node knows by itself.
func (a *API) Attention(ctx context.Context, tag language.Tag) ([]adminapi.Concern, error) {
	overview, err := a.survey(ctx, tag)
	return overview.Attention, err
}

// survey returns the overview, with every source and every concern.
func (a *API) survey(ctx context.Context, tag language.Tag) (adminapi.Overview, error) {
	overview := adminapi.Overview{Node: a.Node(), Sources: convert(a.Inbox.Sources(), sourceOf)}
	overview.Node.TakesUploads = a.Files != nil
	var stats event.Stats
	var retried []string
	found := make([][]concern, len(a.finders()))

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { overview.Counts, stats, err = a.count(ctx); return err })
	group.Go(func() (err error) { retried, err = a.retriedDestinations(ctx); return err })
	for i, find := range a.finders() {
		group.Go(func() (err error) { found[i], err = find(ctx); return err })
	}
	err := group.Wait()
	overview.Counts.Sources = len(overview.Sources)

	all := nodeConcerns(overview.Node, overview.Sources, time.Now())
	if err == nil {
		all = slices.Concat(all, destinationConcerns(stats, retried), countConcerns(overview.Counts), slices.Concat(found...))
	}
	urgent := slices.DeleteFunc(slices.Clone(all), func(c concern) bool { return !c.urgent })
	all = append(urgent, slices.DeleteFunc(all, func(c concern) bool { return c.urgent })...)
	overview.Attention = convert(all, func(c concern) adminapi.Concern { return c.in(tag) })
	return overview, err
}

// nodeConcerns need no store.
func nodeConcerns(node adminapi.Node, sources []adminapi.Source, now time.Time) (all []concern) {
	if free := node.FreeDisk; free != nil && *free < lowDisk {
		all = append(all, concern{
			kind: "low-disk", urgent: true, thisNode: true,
			title:  language.Say("Only {0} of disk is free", humanize.IBytes(uint64(*free))),
			advice: language.Say("New uploads and records are refused before the disk fills. Free some space under the data folder."),
		})
	}
	if node.ReloadError != "" {
		all = append(all, concern{
			kind: "reload-failed", urgent: true, thisNode: true, detail: node.ReloadError,
			title:  language.Say("The latest reload failed, and changed nothing"),
			advice: language.Say("Fix the setting that the log names and reload again, before the node restarts."),
		})
	}
	expiring := func(c concern, owner language.Text, expires time.Time, notice time.Duration) {
		left := expires.Sub(now)
		if expires.IsZero() || left > notice {
			return
		}
		c.title = language.Say("{0} expires in {1}", owner, span(left))
		if left <= 0 {
			c.title, c.urgent = language.Say("{0} has expired", owner), true
		}
		all = append(all, c)
	}
	for _, certificate := range node.Certificates {
		expiring(concern{
			kind: "listener-certificate", subject: certificate.Setting, thisNode: true,
			advice: language.Say("Providers and browsers refuse an expired one. Replace certificate_file, then reload."),
		}, language.Say("The certificate in [{0}]", certificate.Setting), certificate.Expires, listenerNotice)
	}
	for _, source := range sources {
		expiring(concern{
			kind: "certificate", subject: source.Name,
			advice: language.Say("Add the provider's new certificate to certificate_files, then reload."),
		}, language.Say("The certificate of {0}", source.Name), source.CertificateExpires, certificateNotice)
	}
	return all
}

// retriedDestinations names where the latest pending events keep failing. Unlike
// [event.Stats], it also sees the attempts of other nodes, and of a lone event.
func (a *API) retriedDestinations(ctx context.Context) (names []string, err error) {
	const sample, failures = 20, 3
	page, err := a.Events.List(ctx, event.Filter{State: event.Pending, Limit: sample})
	for _, entry := range page.Entries {
		for _, d := range entry.Deliveries {
			if d.State == event.Pending && d.AttemptCount >= failures && d.LastError != "" {
				names = append(names, d.Destination)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func destinationConcerns(stats event.Stats, retried []string) (all []concern) {
	for _, name := range stats.Down {
		all = append(all, concern{
			kind: "destination-down", subject: name, urgent: true, thisNode: true,
			title:  language.Say("{0} is not answering", destinationTitle(name)),
			advice: language.Say("Events are kept, and delivery resumes by itself when it is back."),
		})
	}
	for _, name := range stats.Failing {
		all = append(all, concern{
			kind: "destination-failing", subject: name, urgent: true, thisNode: true,
			title:  language.Say("{0} refuses its events", destinationTitle(name)),
			advice: language.Say("Each pending event shows the reply. They are kept, and tried again."),
		})
	}
	for _, name := range retried {
		if slices.Contains(stats.Down, name) || slices.Contains(stats.Failing, name) {
			continue
		}
		all = append(all, concern{
			kind: "deliveries-retried", subject: name,
			title:  language.Say("{0} has events that keep failing", destinationTitle(name)),
			advice: language.Say("Each pending event shows the reply. They are kept, and tried again."),
		})
	}
	return all
}

func countConcerns(counts adminapi.Counts) (all []concern) {
	add := func(kind string, count adminapi.Count, title, advice language.Text) {
		if count.More {
			title = language.Say("At least {0}", title)
		}
		if count.Value > 0 {
			all = append(all, concern{kind: kind, urgent: kind == "dead-letters", title: title, advice: advice})
		}
	}
	add("dead-letters", counts.DeadEvents, language.Say("{0} dead letter|{0} dead letters", counts.DeadEvents.Value),
		language.Say("Delivery kept failing and was given up. Fix the receiver, then redeliver."))
	add("unknown-keys", counts.UnknownKeys, language.Say("{0} key in doubt|{0} keys in doubt", counts.UnknownKeys.Value),
		language.Say("The effect may or may not have happened. Check, then resolve or release."))
	add("conflicts", counts.Conflicts, language.Say("{0} conflicting notice|{0} conflicting notices", counts.Conflicts.Value),
		language.Say("A provider contradicted an earlier notice. Compare the two, then deliver or dismiss."))
	addCheckConcerns(counts.CheckCounts, add)
	add("unmatched", counts.UnmatchedEvents, language.Say("{0} event matched no destination|{0} events matched no destination", counts.UnmatchedEvents.Value),
		language.Say("They are kept. Add a destination that takes them, then redeliver."))
	if age := time.Duration(counts.BacklogSeconds) * time.Second; age >= oldBacklog {
		all = append(all, concern{
			kind: "old-backlog", title: language.Say("An event has waited {0} for delivery", span(age)), advice: language.Say("Its page says what it waits for."),
		})
	}
	add("refused-notices", counts.RecentRefusals, language.Say("{0} notice refused in the last hour|{0} notices refused in the last hour", counts.RecentRefusals.Value),
		language.Say("Each shows its cause. If the provider's own fail verification, check the source's keys and merchant id."))
	return all
}

func destinationTitle(name string) language.Text {
	if source, own := strings.CutPrefix(name, "source:"); own {
		return language.Say("The destination of {0}", source)
	}
	if name == event.DefaultDestination {
		return language.Say("The delivery destination")
	}
	return language.Say("The destination “{0}”", name)
}

func span(d time.Duration) language.Text {
	switch {
	case d < time.Hour:
		return language.Say("{0} minute|{0} minutes", int(d/time.Minute))
	case d < 48*time.Hour:
		return language.Say("{0} hour|{0} hours", int(d/time.Hour))
	}
	return language.Say("{0} days", int(d/(24*time.Hour)))
}
