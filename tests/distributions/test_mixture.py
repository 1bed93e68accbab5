from contract import Contract

import covary as cv


class TestMixture(Contract):
    def fit(self, data, **options):
        return cv.Mixture.fit(data, components=2, **options)


class TestNormal(Contract):
    def fit(self, data, **options):
        return cv.Normal.fit(data, **options)
