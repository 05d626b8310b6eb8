"""`report`: every evaluation as tables and figures."""
