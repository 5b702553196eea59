"""The methods: each fits a whole path of models on any set of rows."""
