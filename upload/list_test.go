package upload_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/onceward/onceward/upload"
	"github.com/onceward/onceward/upload/internal/uploadtest"
)

func TestFiltersFindTheirUploadsOnEveryPage(t *testing.T) {
	n := uploadtest.New(t, upload.Options{})
	var files, open, named []string
	for i := range 7 {
		metadata := upload.Metadata{{Key: "name", Value: fmt.Sprintf(`C:\photos\Cafe%c %d.png`, '\u0301', i%2)}}
		files, open = append(files, create(t, n, upload.Spec{Metadata: metadata}, nil)), append(open, create(t, n, upload.Spec{Size: 1}, nil))
		if i%2 == 0 {
			named = append(named, files[i])
		}
		_, err := n.Create(t.Context(), upload.Spec{Tenant: "rival"}, upload.Body{})
		must(t, err)
	}
	part := create(t, n, upload.Spec{Partial: true}, nil)
	for filter, want := range map[upload.Filter][]string{
		{Tenant: tenant}:                        slices.Concat(files, open, []string{part}),
		{Tenant: tenant, Files: true}:           files,
		{Tenant: tenant, State: upload.Created}: open,
		{Name: "CAFÉ 0.PNG"}:                    named,
		{Name: "CAFÉ 0.PNG", Tenant: "rival"}:   nil,
	} {
		var got []string
		for filter.Limit = 3; ; {
			page, err := n.List(t.Context(), filter)
			must(t, err)
			for _, u := range page.Uploads {
				got = append(got, u.ID)
			}
			filter.Cursor = page.Next
			if page.Next == "" {
				break
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("%+v gives %q, want %q", filter, got, want)
		}
	}
}
