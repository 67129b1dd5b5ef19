// Package silences is a client of Alertmanager's silences.
package silences

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"time"
)

// Matcher selects alerts by a label.
type Matcher struct {
	Name    string `json:"name"`
	Value   string `json:"value"`
	IsRegex bool   `json:"isRegex"`
	IsEqual *bool  `json:"isEqual,omitempty"`
}

// Silence mutes the alerts that match for a time. The server sets UpdatedAt and Status.
type Silence struct {
	ID        string    `json:"id,omitempty"`
	Matchers  []Matcher `json:"matchers"`
	StartsAt  time.Time `json:"startsAt"`
	EndsAt    time.Time `json:"endsAt"`
	CreatedBy string    `json:"createdBy"`
	Comment   string    `json:"comment"`
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
	Status    struct {
		State string `json:"state"`
	} `json:"status,omitzero"`
}

// APIError is a request that the server refused.
type APIError struct {
	Status  int    `json:"status"`
	Message string `json:"message"`
}

func (e *APIError) Error() string { return e.Message }

// Client calls one Alertmanager. Its address ends in /api/v2.
type Client struct{ BaseURL string }

// GetSilences lists those that fit all of the matchers.
func (c Client) GetSilences(matchers ...string) (found []Silence, err error) {
	err = c.send("GET", "/silences?"+url.Values{"filter": matchers}.Encode(), nil, &found)
	return found, err
}

// PostSilences makes a silence, or with an ID changes it, and returns its ID.
func (c Client) PostSilences(silence Silence) (string, error) {
	data, err := json.Marshal(silence)
	if err != nil {
		return "", err
	}
	var reply struct{ SilenceID string }
	err = c.send("POST", "/silences", data, &reply)
	return reply.SilenceID, err
}

// GetSilence reads one.
func (c Client) GetSilence(id string) (silence Silence, err error) {
	err = c.send("GET", "/silence/"+url.PathEscape(id), nil, &silence)
	return silence, err
}

// DeleteSilence ends one.
func (c Client) DeleteSilence(id string) error {
	return c.send("DELETE", "/silence/"+url.PathEscape(id), nil, nil)
}

func (c Client) send(method, target string, body []byte, result any) error {
	request, err := http.NewRequest(method, c.BaseURL+target, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if response.StatusCode >= 400 {
		return &APIError{response.StatusCode, string(data)}
	}
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(data, result)
}
