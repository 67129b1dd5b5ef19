// Package vectors is a client of the Vectors API.
package vectors

import (
	"context"
	"fmt"
)

// Client calls the API for one account in one region.
type Client struct {
	BaseURL, Token, Region, AccountID string
}

// Bucket holds vectors of one length.
type Bucket struct {
	Name      string `json:"name"`
	Dimension int    `json:"dimension"`
	Metric    string `json:"metric,omitempty"`
}

// ListOptions narrow a listing.
type ListOptions struct {
	Prefix string
	Limit  *int
}

// Listing is the first keys of a bucket.
type Listing struct {
	Keys      []string `json:"keys"`
	Truncated bool     `json:"truncated"`
}

// CreateBucket makes an empty bucket.
func (c *Client) CreateBucket(ctx context.Context, bucket Bucket) (made Bucket, err error) {
	err = c.send(ctx, "POST", "/buckets", bucket, &made)
	return made, err
}

// ListVectors lists the keys of a bucket's vectors.
func (c *Client) ListVectors(ctx context.Context, bucket string, opts ListOptions) (listing Listing, err error) {
	limit := 100
	if opts.Limit != nil {
		limit = *opts.Limit
	}
	target := fmt.Sprintf("/buckets/%s/vectors?limit=%d", escape(bucket), limit)
	if opts.Prefix != "" {
		target += "&prefix=" + escape(opts.Prefix)
	}
	err = c.send(ctx, "GET", target, nil, &listing)
	return listing, err
}
