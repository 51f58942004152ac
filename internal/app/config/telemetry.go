package config

// Telemetry is the [telemetry] section.
type Telemetry struct {
	// OTLPEndpoint is the base URL of a collector that takes OTLP over HTTP.
	OTLPEndpoint string            `toml:"otlp_endpoint"`
	OTLPHeaders  map[string]string `toml:"otlp_headers"`
	SampleRatio  float64           `toml:"sample_ratio"`
	// ServiceVersion replaces the binary's version, to tell a canary apart.
	ServiceVersion string `toml:"service_version"`
}

func (c *Config) checkTelemetry() error {
	ratio := c.Telemetry.SampleRatio
	return c.require(ratio >= 0 && ratio <= 1, "telemetry.sample_ratio", "must be between 0 and 1")
}
