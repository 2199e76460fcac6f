"""The columns that the toolkit adds to a user's rows."""

# Those that `suggest` and `audit` add.
GUESS, CONFIDENCE, SELECTION = "suggested_label", "suggested_confidence", "selected_as"
BEFORE, DOUBT, PROBLEM = "label_before", "label_doubt", "label_problem"
SHEET_COLUMNS = {GUESS, CONFIDENCE, SELECTION, BEFORE, DOUBT, PROBLEM}
PREDICTED = ("prediction", "confidence")  # those that `predict` adds
