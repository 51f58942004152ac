package admin

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/app/admin/language"
)

// keySettings names the setting that holds what verifies a provider's notices.
func keySettings(provider string) string {
	if provider == "wechatpay-v3" || provider == "alipay" {
		return "public_key_files / certificate_files"
	}
	return "secrets"
}

func refusalAdvice(refused inbox.Refused, provider string) language.Text {
	section := "[sources." + refused.Source + "]"
	switch refused.Cause {
	case inbox.CauseMalformed:
		return language.Say("Check provider in {0}, and that no proxy rewrites the body.", section)
	case inbox.CauseUnsigned:
		return language.Say("If these are the provider's own, check that no proxy strips its headers.")
	case inbox.CauseSignature:
		return language.Say("If these are the provider's own, the setting {0} in {1} is wrong, or a proxy changes the body.", keySettings(provider), section)
	case inbox.CauseUnknownKey:
		return language.Say("The provider may have changed keys. Add the new one to {0} in {1}, then reload.", keySettings(provider), section)
	case inbox.CauseTimestamp:
		return language.Say("Check this server's clock. If it is right, someone is sending old notices again.")
	case inbox.CauseAccount:
		setting := "merchant_id"
		if provider == "alipay" {
			setting = "app_id / seller_id"
		}
		return language.Say("Check {0} in {1}, and which account uses this URL.", setting, section)
	case inbox.CauseDecryption:
		setting := "secrets"
		if provider == "wechatpay-v3" {
			setting = "api_v3_key"
		}
		return language.Say("Check {0} in {1}. The provider will send these again for a while.", setting, section)
	case inbox.CauseProbe:
		return language.Say("WeChat Pay sends a bad signature on purpose, to see that it is refused. Nothing is wrong.")
	case inbox.CauseUnknownSource:
		return language.Say("The URL must end in the NAME of a [sources.NAME] in the configuration.")
	case inbox.CauseSourceElsewhere:
		return language.Say("Give every node behind this address the same sources. The provider will send these again.")
	case inbox.CauseLoop:
		return language.Say("A destination's url leads back to Onceward. Make it reach your handler directly. The events are kept.")
	case inbox.CauseTooLarge:
		return language.Say("If these are the provider's own, raise max_body in {0}.", section)
	case inbox.CauseOverloaded:
		return language.Say("Too many notices were waiting on the store. The provider will send these again.")
	case inbox.CauseStore:
		return language.Say("The store could not be reached. The provider will send these again.")
	}
	return language.Say("The server's log has the cause. The provider will send these again.")
}

// listRefusals has one item for each source and cause. With no limit, all are in one page.
func (a *API) listRefusals(r *http.Request) (none adminapi.Page[adminapi.Refusal], err error) {
	l, err := parseListing(r)
	if err != nil {
		return none, err
	}
	all, err := a.Inbox.Refusals(r.Context())
	if err != nil {
		return none, err
	}
	if source := parameter(r, "source"); source != "" {
		all = slices.DeleteFunc(all, func(refused inbox.Refused) bool { return refused.Source != source })
	}
	if parameter(r, "limit") == "" {
		l.limit = len(all)
	}
	providers, tag := map[string]string{}, languageOf(r)
	for _, source := range a.Inbox.Sources() {
		providers[source.Name] = source.Provider
	}
	page, err := pageOfAll(all, l)
	items := convert(page.Items, func(refused inbox.Refused) adminapi.Refusal {
		return refusalOf(refused, refusalAdvice(refused, providers[refused.Source]).In(tag))
	})
	return adminapi.Page[adminapi.Refusal]{Items: items, Next: page.Next, Total: page.Total}, err
}

func refusalOf(refused inbox.Refused, advice string) adminapi.Refusal {
	return adminapi.Refusal{
		Source: refused.Source, Cause: string(refused.Cause), Advice: advice, Count: refused.Count, Since: refused.Since.UTC(),
		Latest: convert(refused.Latest, func(notice inbox.RefusedNotice) adminapi.RefusedNotice {
			return adminapi.RefusedNotice{At: notice.At.UTC(), Remote: notice.Remote, Detail: notice.Detail}
		}),
	}
}

// recentRefusals counts the last hour's, as far as the samples show them.
func (a *API) recentRefusals(ctx context.Context) (count adminapi.Count, err error) {
	all, err := a.Inbox.Refusals(ctx)
	for _, refused := range all {
		if refused.Cause == inbox.CauseProbe {
			continue
		}
		if time.Since(refused.Since) < time.Hour {
			count.Value += int(refused.Count)
			continue
		}
		recent := 0
		for _, notice := range refused.Latest {
			if time.Since(notice.At) < time.Hour {
				recent++
			}
		}
		count.Value += recent
		count.More = count.More || recent == len(refused.Latest) && uint64(recent) < refused.Count
	}
	return count, err
}

// untypedNotice is how long an untyped notice needs attention: until after a weekend.
const untypedNotice = 7 * 24 * time.Hour

func (a *API) untypedConcerns(ctx context.Context) (concerns []concern, err error) {
	all, err := a.Inbox.Untyped(ctx)
	for _, untyped := range all {
		if latest := untyped.Latest[0]; time.Since(latest.At) < untypedNotice {
			concerns = append(concerns, concern{
				kind: "untyped-notices", subject: untyped.Source,
				title:  language.Say("{1} sent {0} notice of an unknown kind|{1} sent {0} notices of an unknown kind", int(untyped.Count), untyped.Source),
				advice: language.Say("Each became an event under the provider's own type. Check whether they move money. The latest is {0}.", latest.Detail),
			})
		}
	}
	return concerns, err
}
