"""Doctor visits of older Americans, as a Poisson model and then allowing for overdispersion."""

from rglm import Poisson, QuasiPoisson, datasets, glm, summary

nmes = datasets.load("NMES1988")
formula = "visits ~ age + chronic + health + C(region)"

print(summary(glm(formula, data=nmes, family=Poisson())))
print(summary(glm(formula, data=nmes, family=QuasiPoisson())))
