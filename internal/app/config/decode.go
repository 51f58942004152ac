package config

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// generated holds the settings whose variable may be unset, because their default
// is a random secret, and the server says where it is when it starts.
var generated = map[string]bool{"admin.token": true, "delivery.secret": true}

// decode fills a target from a node. On the way it records each setting's origin,
// expands ${...} in text, and makes each Path relative to its file.
func (c *Config) decode(n *node, target reflect.Value, setting string) error {
	c.origins[setting] = n.origin
	if source, ok := target.Addr().Interface().(*Source); ok && n.kind == unstable.Table {
		return c.decodeSource(n, source, setting)
	}
	_, isText := target.Addr().Interface().(encoding.TextUnmarshaler)
	isList := n.kind == unstable.Array || n.kind == unstable.ArrayTable
	switch kind := target.Kind(); {
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return c.decode(n, target.Elem(), setting)
	case kind == reflect.Interface && naturalTypes[n.kind] != nil:
		value := reflect.New(naturalTypes[n.kind]).Elem()
		err := c.decode(n, value, setting)
		target.Set(value)
		return err
	case kind == reflect.Struct && n.kind == unstable.Table && !isText:
		return c.decodeStruct(n, target, setting)
	case kind == reflect.Map && (n.kind == unstable.Table || isList && len(n.items) == 0):
		return c.decodeMap(n, target, setting)
	case kind == reflect.Slice && isList:
		return c.decodeList(n, target, setting)
	}
	err := setValue(n, target)
	if _, unset := errors.AsType[*unsetError](err); unset && generated[setting] && variable.FindString(n.text) == strings.TrimSpace(n.text) {
		delete(c.origins, setting) // As if the line were not there.
	} else if err != nil {
		return c.Invalid(setting, "%w", err)
	}
	return nil
}

// naturalTypes are for a setting that takes any kind of value.
var naturalTypes = map[unstable.Kind]reflect.Type{
	unstable.String: reflect.TypeFor[string](), unstable.Bool: reflect.TypeFor[bool](),
	unstable.Integer: reflect.TypeFor[int64](), unstable.Float: reflect.TypeFor[float64](),
	unstable.Array: reflect.TypeFor[[]any](), unstable.Table: reflect.TypeFor[map[string]any](),
}

func (c *Config) decodeStruct(n *node, target reflect.Value, section string) error {
	unknown, err := c.decodeKnown(n.fields, target, section)
	for _, name := range slices.Sorted(maps.Keys(unknown)) {
		err = errors.Join(err, c.unknownSetting(section, name, target.Type()))
	}
	return err
}

// decodeKnown returns the settings for which the target struct has no field.
func (c *Config) decodeKnown(given map[string]*node, target reflect.Value, section string) (unknown map[string]*node, err error) {
	unknown = map[string]*node{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		setting := join(section, name)
		field, known := fieldFor(target.Type(), name)
		if !known {
			unknown[name], c.origins[setting] = given[name], given[name].origin
			continue
		}
		value := target.FieldByIndex(field.Index)
		bad := c.decode(given[name], value, setting)
		if _, wrongKind := errors.AsType[*kindError](bad); wrongKind && field.Tag.Get("hint") != "" {
			bad = c.Invalid(setting, "must %s", field.Tag.Get("hint"))
		} else if bad == nil && field.Tag.Get("check") == "positive" && (value.IsZero() || value.CanInt() && value.Int() < 0) {
			bad = c.Invalid(setting, "must be more than zero")
		}
		err = errors.Join(err, bad)
	}
	return unknown, err
}

func (c *Config) unknownSetting(section, name string, of reflect.Type) error {
	if _, known := fieldFor(of, strings.ToLower(name)); known {
		return c.Invalid(join(section, name), "unknown setting: write it in lower case, as %s", strings.ToLower(name))
	}
	return c.Invalid(join(section, name), "unknown setting")
}

func fieldFor(of reflect.Type, setting string) (reflect.StructField, bool) {
	for _, field := range reflect.VisibleFields(of) {
		if name := field.Tag.Get("toml"); name == setting && name != "" && name != "-" {
			return field, true
		}
	}
	return reflect.StructField{}, false
}

func (c *Config) decodeMap(n *node, target reflect.Value, section string) error {
	target.Set(reflect.MakeMapWithSize(target.Type(), len(n.fields)))
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(n.fields)) {
		value := reflect.New(target.Type().Elem()).Elem()
		errs = append(errs, c.decode(n.fields[name], value, join(section, name)))
		target.SetMapIndex(reflect.ValueOf(name), value)
	}
	return errors.Join(errs...)
}

func (c *Config) decodeList(n *node, target reflect.Value, setting string) error {
	target.Set(reflect.MakeSlice(target.Type(), len(n.items), len(n.items)))
	errs := make([]error, len(n.items))
	for i, item := range n.items {
		errs[i] = c.decode(item, target.Index(i), join(setting, strconv.Itoa(i)))
	}
	return errors.Join(errs...)
}

// setValue fills a target that takes one value.
func setValue(n *node, target reflect.Value) error {
	custom, isCustom := target.Addr().Interface().(encoding.TextUnmarshaler)
	isNumber := n.kind == unstable.Integer || n.kind == unstable.Float
	switch {
	case isCustom && (n.kind == unstable.String || isNumber):
		text, err := n.origin.expand(n.text)
		if err != nil {
			return err
		}
		return custom.UnmarshalText([]byte(text))
	case target.Kind() == reflect.String && n.kind == unstable.String:
		text, err := n.origin.expand(n.text)
		if err == nil && target.Type() == reflect.TypeFor[Path]() {
			text, err = n.origin.locate(text)
		}
		target.SetString(text)
		return err
	case target.Kind() == reflect.Bool && n.kind == unstable.Bool:
		target.SetBool(n.text == "true")
	case target.CanInt() && n.kind == unstable.Integer:
		number, err := strconv.ParseInt(n.text, 0, target.Type().Bits())
		target.SetInt(number)
		return errors.Unwrap(err)
	case target.CanFloat() && isNumber:
		number, err := strconv.ParseFloat(strings.ReplaceAll(n.text, "_", ""), 64)
		target.SetFloat(number)
		return errors.Unwrap(err)
	default:
		return &kindError{want: target, got: n.kind}
	}
	return nil
}

// A kindError is a value of the wrong kind.
type kindError struct {
	want reflect.Value
	got  unstable.Kind
}

func (e *kindError) Error() string {
	want := "another kind of value"
	_, isCustom := e.want.Addr().Interface().(encoding.TextUnmarshaler)
	switch kind := e.want.Kind(); {
	case isCustom || kind == reflect.String:
		want = `text in "quotes"`
	case kind == reflect.Slice && e.want.Type().Elem().Kind() == reflect.Struct:
		want = "tables under [[double brackets]]"
	case kind == reflect.Slice:
		want = "a list in [brackets]"
	case kind == reflect.Bool:
		want = "true or false"
	case e.want.CanInt():
		want = "a whole number"
	case e.want.CanFloat():
		want = "a number"
	case kind == reflect.Map || kind == reflect.Struct:
		want = "a table"
	}
	return fmt.Sprintf("expected %s, not this %s", want, strings.ToLower(e.got.String()))
}

func join(section, name string) string { return strings.Trim(section+"."+name, ".") }
