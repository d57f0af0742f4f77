package metrics

// Policy is how the shadow policy and the polling for bundles stand.
type Policy struct {
	// Shadow is the candidate's revision, or "" if none runs.
	Shadow                                         string
	ShadowBroken                                   bool
	ShadowCompared, ShadowDisagreed, ShadowSkipped uint64

	// BundleSequence is 0 if the policy does not come as a bundle.
	BundleSequence int64
	BundleFailing  bool
}

func (p Policy) collect(out sink) {
	if p.Shadow != "" {
		out.gauge("shadow_info", "The candidate that runs beside the live policy.", 1, label{"revision", p.Shadow})
	}
	out.gauge("shadow_broken", "Whether the shadow policy fails to load, so that none runs.", flag(p.ShadowBroken))
	out.counter("shadow_compared_total", "Decisions that the shadow policy made too.", p.ShadowCompared)
	out.counter("shadow_disagreements_total", "Decisions on which the shadow policy disagreed.", p.ShadowDisagreed)
	out.counter("shadow_skipped_total", "Decisions that the shadow policy could not keep up with.", p.ShadowSkipped)
	out.gauge("bundle_sequence", "The sequence of the last good bundle, or 0.", float64(p.BundleSequence))
	out.gauge("bundle_failing", "Whether the last poll failed, or brought a bundle that was refused.", flag(p.BundleFailing))
}
