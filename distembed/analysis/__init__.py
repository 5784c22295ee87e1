"""Looking into a model: scores, sweeps, explanations, differences, groups, thesauri, reports."""
