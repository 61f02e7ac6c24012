"""Who else can change the schema: `writers` and `doctor`."""
