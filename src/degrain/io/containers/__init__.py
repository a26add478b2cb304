"""The structures that formats are built from, split and packed with no pixel decoded."""
