"""What `glmnet` and `cv_glmnet` return, and its own versions of the verbs."""
