"""`moonbus doctor`: tries everything that the bot depends on, and says how to mend what is wrong."""
