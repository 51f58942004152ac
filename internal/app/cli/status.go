package cli

import (
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/internal/app/admin/adminapi"
)

func newStatusCommand() *cobra.Command {
	return adminVerb("status", "List what needs attention", exactly(0), func(c call) error {
		var overview adminapi.Overview
		if err := c.Get(c.context(), "overview", url.Values{"brief": {"true"}}, &overview); err != nil {
			return err
		}
		return c.print(overview, func(s *sheet) {
			if len(overview.Attention) == 0 {
				fmt.Fprintln(s, "Nothing needs attention.")
			}
			for _, concern := range overview.Attention {
				if concern.Urgent {
					concern.Title = "Urgent: " + concern.Title
				}
				s.heading(printable(concern.Title))
				s.lines(concern.Advice)
				if concern.Detail != "" {
					s.lines(concern.Detail)
				}
			}
		})
	})
}
