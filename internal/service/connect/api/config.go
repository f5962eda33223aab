package api

import (
	"encoding/json"
	"fmt"
)

// Config is a connector's settings. As in Connect, it is read from numbers and booleans as well as from strings.
// A null is read as the empty string, which is a setting that is not set: in a PATCH, that removes it.
type Config map[string]string

// UnmarshalJSON implements json.Unmarshaler.
func (c *Config) UnmarshalJSON(data []byte) error {
	var values map[string]json.RawMessage
	if err := json.Unmarshal(data, &values); err != nil {
		return err
	}
	*c = make(Config, len(values))
	for name, value := range values {
		var text string
		switch value[0] {
		case '{', '[':
			return fmt.Errorf("the setting %.100q must be a string, a number or a boolean", name)
		case '"', 'n':
			if err := json.Unmarshal(value, &text); err != nil {
				return err
			}
		default:
			text = string(value)
		}
		(*c)[name] = text
	}
	return nil
}
