"""Where to destylize: the strategies that choose among a backbone's cuts."""
