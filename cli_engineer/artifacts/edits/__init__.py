"""From a reply to changes that are safe to apply: `blocks` parses it, and `validation` checks it with the rest."""
