// The bundler puts the module that `workflowsPath` names in place of this one.
export {};
