"""One reader for each way of storing labelled images. A reader lists samples and decodes nothing."""
