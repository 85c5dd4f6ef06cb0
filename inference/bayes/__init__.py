"""Full posteriors: sampling, relabelling, diagnostics, LOO and memberships."""
