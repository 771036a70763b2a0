package main

import "github.com/ingester/ingester/internal/headroom"

// The engine holds this only for a long list. A run also has many short ones, and publishes.
var room *headroom.Block //nolint:unused // only the collector looks at it

func init() { room = headroom.HoldFromStart() }
