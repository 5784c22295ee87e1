"""From text to counts: the stages that word and sentence models share."""
