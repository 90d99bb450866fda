"""The analytics suite: the same questions, put to Liveset and to two column stores."""
