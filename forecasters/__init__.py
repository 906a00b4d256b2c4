"""All that learns or scores: labelled arrays in, labelled arrays out. No network, database or clock."""
