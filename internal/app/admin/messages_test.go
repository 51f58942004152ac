package admin

import (
	"testing"

	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/app/admin/language"
)

func TestOnlyOurOwnWordsInAReplyAreTranslated(t *testing.T) {
	const english, chinese = "it expired", "已过期"
	page := adminapi.Page[adminapi.Difference]{Items: []adminapi.Difference{
		{Order: english, LastError: english, Explanation: adminapi.Explanation{By: "finance", Note: english}},
		{Explanation: adminapi.Explanation{By: ownExplainer, Note: english}},
	}}
	translateMessages(language.Chinese, &page)
	theirs, ours := page.Items[0], page.Items[1]
	if theirs.Order != english || theirs.Explanation.Note != english || theirs.LastError != chinese || ours.Explanation.Note != chinese {
		t.Errorf("got %+v", page.Items)
	}
}
