package adyen

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/inbox/internal/loose"
	"github.com/onceward/onceward/inbox/internal/mac"
	"github.com/onceward/onceward/inbox/registry"
)

// Name is this provider's name in events and configuration.
const Name = "adyen"

const (
	signatureHeader = "HmacSignature"
	// maxItems is far above the one item that a JSON webhook has.
	maxItems = 100
)

// Options configure a [Provider].
type Options struct {
	// Secrets are the webhook's HMAC keys, in hexadecimal. Give the new and the
	// old one during a rotation, but never a test key beside a live one: the
	// field that tells test from live is not signed.
	Secrets []string `toml:"secrets"`
}

func init() { registry.AddOptions(registry.Kind{Name: Name}, New) }

// A Provider verifies one endpoint's webhooks.
type Provider struct{ keys mac.Keys }

// New checks the keys and returns the provider.
func New(options Options) (*Provider, error) {
	keys, err := mac.Parse("Secrets", options.Secrets, func(secret string) ([]byte, error) {
		key, err := hex.DecodeString(secret)
		if err != nil {
			return nil, errors.New("an HMAC key is 64 hexadecimal digits, from the webhook's security settings; this may be an API key")
		}
		return key, nil
	})
	if err != nil {
		return nil, err
	}
	return &Provider{keys}, nil
}

// Profile implements [inbox.Provider]. Adyen takes any 2xx for success.
func (p *Provider) Profile() inbox.Profile {
	return inbox.Profile{
		Name:    Name,
		Headers: []string{signatureHeader, "Protocol"},
		Success: inbox.Reply{ContentType: "text/plain; charset=utf-8", Body: "[accepted]"},
	}
}

type batch struct {
	Live  loose.Text `json:"live"`
	Items itemList   `json:"notificationItems"`
}

type wrappedItem struct {
	Item jsontext.Value `json:"NotificationRequestItem"`
}

// An itemList stops reading at maxItems.
type itemList []wrappedItem

func (l *itemList) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '[' {
		return errors.New("notificationItems is not a list")
	}
	for dec.PeekKind() != ']' {
		if len(*l) == maxItems {
			return fmt.Errorf("a notice has at most %d items", maxItems)
		}
		*l = append(*l, wrappedItem{})
		if err := json.UnmarshalDecode(dec, &(*l)[len(*l)-1]); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}

type item struct {
	PSPReference      loose.Text `json:"pspReference"`
	OriginalReference loose.Text `json:"originalReference"`
	Merchant          loose.Text `json:"merchantAccountCode"`
	MerchantReference loose.Text `json:"merchantReference"`
	Amount            struct {
		Value    loose.Text `json:"value"`
		Currency loose.Text `json:"currency"`
	} `json:"amount"`
	EventCode loose.Text `json:"eventCode"`
	Success   loose.Text `json:"success"`

	// The signature does not cover these.
	EventDate  loose.Text `json:"eventDate"`
	Additional struct {
		Signature loose.Text `json:"hmacSignature"`
	} `json:"additionalData"`
}

// signedText joins the signed fields. Adyen escapes nothing.
func (i *item) signedText() string {
	return string(i.PSPReference + ":" + i.OriginalReference + ":" + i.Merchant + ":" + i.MerchantReference + ":" +
		i.Amount.Value + ":" + i.Amount.Currency + ":" + i.EventCode + ":" + i.Success)
}

// The signed text can be divided into fields in several ways if one holds a colon.
// The next two methods admit at most one division of any text: the last four
// fields are counted from its end, and the first three from its start.

// endsWell reports whether the last four fields are as Adyen's always are.
func (i *item) endsWell() bool {
	return (i.Success == "true" || i.Success == "false") && !hasColon(i.Amount.Value+i.Amount.Currency+i.EventCode)
}

// startsWell reports whether the first three fields are as Adyen's are known to be.
// Only the merchant's reference is free text, except in a report. Its reference is
// a file's name, and ends at the first "::", since it has no original reference.
func (i *item) startsWell() bool {
	if i.EventCode == reportAvailable && hasColon(i.PSPReference+i.MerchantReference) {
		return i.OriginalReference == "" && !hasColon(i.Merchant) && !strings.Contains(string(i.PSPReference)+":", "::")
	}
	return !hasColon(i.PSPReference + i.OriginalReference + i.Merchant)
}

// isItemText tells an item's signed text from a JSON body, as one key signs both.
func isItemText(body []byte) bool {
	return bytes.HasSuffix(body, []byte(":true")) || bytes.HasSuffix(body, []byte(":false"))
}

func hasColon(text loose.Text) bool { return strings.Contains(string(text), ":") }

// Verify implements [inbox.Provider]. A batch is refused whole if any item is.
func (p *Provider) Verify(notice inbox.Notice) ([]inbox.Verified, error) {
	signature := notice.Header.Get(signatureHeader)
	if signature != "" {
		if err := p.authenticate(signature, notice.Body); err != nil {
			return nil, err
		}
	}
	// This is read before it is verified, and so strictly: with a name given
	// twice, the application could read a value other than the one we checked.
	var b batch
	err := json.Unmarshal(notice.Body, &b)
	switch {
	case signature != "" && isItemText(notice.Body):
		return nil, inbox.Refuse(inbox.CauseMalformed, "the body is the signed text of an item, sent as a platform webhook")
	case signature != "" && (err != nil || len(b.Items) == 0):
		return []inbox.Verified{describePlatform(notice.Body)}, nil
	case err != nil:
		return nil, inbox.Refuse(inbox.CauseMalformed, "the body is not a JSON webhook (SOAP and form posts are not read): %v", err)
	case len(b.Items) == 0:
		return nil, inbox.Refuse(inbox.CauseUnsigned, "there are no notificationItems and no %s header", signatureHeader)
	}
	events := make([]inbox.Verified, len(b.Items))
	for n, wrapped := range b.Items {
		var i item
		if err := json.Unmarshal(wrapped.Item, &i); err != nil {
			return nil, inbox.Refuse(inbox.CauseMalformed, "item %d: %v", n+1, err)
		}
		if signature == "" {
			if err := p.authenticate(string(i.Additional.Signature), []byte(i.signedText())); err != nil {
				return nil, err
			}
			if !i.endsWell() {
				return nil, inbox.Refuse(inbox.CauseMalformed, "item %d is signed text that was divided into other fields than Adyen's", n+1)
			}
		}
		events[n] = i.describe()
		e := &events[n].Event
		e.Live, e.Data = b.Live == "true", []byte(wrapped.Item)
		if len(b.Items) > 1 {
			// Otherwise a handler of original notices would get every item once per event.
			events[n].Body = fmt.Appendf(nil, `{"live":"%t","notificationItems":[{"NotificationRequestItem":%s}]}`, e.Live, e.Data)
		}
	}
	return events, nil
}

func (p *Provider) authenticate(signature string, signed []byte) error {
	if signature == "" {
		return inbox.Refuse(inbox.CauseUnsigned, "an item has no additionalData.hmacSignature: generate an HMAC key for the webhook")
	}
	raw, err := base64.StdEncoding.DecodeString(signature)
	if err != nil || !p.keys.Match(sha256.New, [][]byte{raw}, signed) {
		return inbox.Refuse(inbox.CauseSignature, "the signature matches no HMAC key: the notice is forged, or the key is another webhook's")
	}
	return nil
}
