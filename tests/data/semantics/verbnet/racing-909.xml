<!DOCTYPE VNCLASS SYSTEM "vn_class-3.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<VNCLASS ID="racing-909">
 <MEMBERS>
  <MEMBER name="run" grouping="" wn="" features=""/>
  <MEMBER name="walk" grouping="" wn="" features=""/>
 </MEMBERS>
 <THEMROLES>
  <THEMROLE type="Theme"><SELRESTRS/></THEMROLE>
  <THEMROLE type="Location"><SELRESTRS/></THEMROLE>
 </THEMROLES>
 <FRAMES>
  <FRAME>
   <DESCRIPTION descriptionNumber="0" primary="NP V" secondary="" xtag=""/>
   <EXAMPLES/>
   <SYNTAX>
    <NP value="Theme"><SYNRESTRS/></NP>
    <VERB/>
   </SYNTAX>
   <SEMANTICS/>
  </FRAME>
  <FRAME>
   <DESCRIPTION descriptionNumber="0" primary="NP V NP" secondary="" xtag=""/>
   <EXAMPLES/>
   <SYNTAX>
    <NP value="Theme"><SYNRESTRS/></NP>
    <VERB/>
    <NP value="Location"><SYNRESTRS/></NP>
   </SYNTAX>
   <SEMANTICS/>
  </FRAME>
  <FRAME>
   <DESCRIPTION descriptionNumber="0" primary="NP V PP.location" secondary="" xtag=""/>
   <EXAMPLES/>
   <SYNTAX>
    <NP value="Theme"><SYNRESTRS/></NP>
    <VERB/>
    <PREP><SELRESTRS><SELRESTR Value="+" type="loc"/></SELRESTRS></PREP>
    <NP value="Location"><SYNRESTRS/></NP>
   </SYNTAX>
   <SEMANTICS/>
  </FRAME>
 </FRAMES>
 <SUBCLASSES/>
</VNCLASS>
